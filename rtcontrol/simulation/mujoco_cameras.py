"""MuJoCo's cameras, rendered without a screen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels
from rtcontrol.simulation.mujoco_sensors import Scene
from rtcontrol.simulation.opengl import open_context

FILM_SIZE = 640, 480


class Cameras:
    def __init__(self, scene: Scene, description: Description, view: bool, films: bool) -> None:
        self._scene = scene
        model = scene.model
        images = description.images
        self.readers: dict[str, Callable[[], Pixels]] = {}
        widest, highest = FILM_SIZE if films else (1, 1)
        for name in images.channels if images else ():
            assert images
            sensor = description.robot.sensors[name]
            if not model.ncam:
                raise ValueError(f"it has no <camera> for the sensor '{name}'")
            camera = self._camera(scene.find("camera", sensor.camera) if sensor.camera else 0)
            width, height = sensor.resolution or images.shape[:0:-1]
            widest, highest = max(widest, width), max(highest, height)
            self.readers[name] = partial(self._render, camera, mujoco.MjrRect(0, 0, width, height))
        model.vis.global_.offwidth = widest
        model.vis.global_.offheight = highest
        # Without a graphics card, multisampling, shadows and reflections cost more than all the rest.
        model.vis.quality.offsamples = 0
        self._gl = open_context(widest, highest, view)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._options = mujoco.MjvOption()
        self._shapes = mujoco.MjvScene(model, 1000 + 2 * model.ngeom)
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._shapes.flags[flag] = False

    def film(self) -> Pixels:
        """By the scene's first camera, or else from where the viewer would start."""
        return self._render(
            self._camera(0 if self._scene.model.ncam else None), mujoco.MjrRect(0, 0, *FILM_SIZE)
        )

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def _camera(self, index: int | None) -> Any:
        camera = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(self._scene.model, camera)
        if index is not None:
            camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
            camera.fixedcamid = index
        return camera

    def _render(self, camera: Any, area: Any) -> Pixels:
        scene = self._scene
        picture = np.empty((area.height, area.width, 3), np.uint8)
        scene.settle()
        self._gl.make_current()
        mujoco.mjv_updateScene(
            scene.model, scene.data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, self._shapes
        )
        mujoco.mjr_render(area, self._shapes, self._context)
        mujoco.mjr_readPixels(picture, None, area, self._context)
        return picture[::-1]  # OpenGL's rows go upwards
