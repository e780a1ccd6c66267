"""What an export needs to know of a MuJoCo scene."""

from pathlib import Path

import mujoco
import numpy as np

from rtcontrol.config.importers.mjcf import draft_from_scene
from rtcontrol.config.loading import Values
from rtcontrol.kinematics.models import load_scene


class Scene:
    def __init__(self, path: Path) -> None:
        draft = draft_from_scene(path, str(path.resolve()))
        self._model = model = load_scene(path, "--mjcf")
        self.path = path
        self.sim = draft.sim
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home") >= 0:
            self.sim["keyframe"] = "home"
        self.base_site: str | None = draft.sensors.get("imu", {}).get("site")
        """Only where several bodies float."""
        self.motors = [joint.name for joint in draft.joints]
        """The driven joints, in the order of their actuators."""
        self.joints = sorted([*self.motors, *draft.passive], key=lambda name: model.joint(name).id)

    def site_behind(self, joint: str) -> str | None:
        """An IMU's site on the body that this joint turns."""
        model = self._model
        sites = np.flatnonzero(model.site_bodyid == model.joint(joint).bodyid[0]).tolist()
        return next((model.site(site).name for site in sites if "imu" in model.site(site).name), None)

    def hinges_to(self, body: str) -> list[Values] | None:
        """From the base to this body. None unless it is there, and turns against the base by these alone."""
        model = self._model
        index = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, body)
        if index < 0:
            return None
        hinges: list[Values] = []
        while index != model.body_rootid[index]:
            if not np.isclose(abs(model.body_quat[index, 0]), 1):
                return None
            for joint in reversed(np.flatnonzero(model.jnt_bodyid == index).tolist()):
                axis = model.jnt_axis[joint]
                along = int(np.abs(axis).argmax())
                if model.jnt_type[joint] != mujoco.mjtJoint.mjJNT_HINGE or not np.isclose(
                    abs(axis[along]), 1
                ):
                    return None
                sign = "-" if axis[along] < 0 else ""
                hinges.insert(0, {"joint": model.joint(joint).name, "axis": sign + "xyz"[along]})
            index = model.body_parentid[index]
        return hinges
