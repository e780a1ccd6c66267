"""MuJoCo's cameras, rendered without a screen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels
from rtcontrol.sensing.encodings import Picture
from rtcontrol.simulation.mujoco_sensors import Scene
from rtcontrol.simulation.opengl import open_context

FILM_SIZE = 640, 480


class Cameras:
    def __init__(self, scene: Scene, description: Description, view: bool, films: bool) -> None:
        self._scene = scene
        model = scene.model
        images = description.images
        self.readers: dict[str, Callable[[], Picture]] = {}
        widest, highest = FILM_SIZE if films else (1, 1)
        for name in images.channels if images else ():
            assert images
            sensor = description.robot.sensors[name]
            if not model.ncam:
                raise ValueError(f"it has no <camera> for the sensor '{name}'")
            camera = self._camera(scene.find("camera", sensor.camera) if sensor.camera else 0)
            width, height = sensor.resolution or max(
                (view.width, view.height) for view in images.views if view.camera == name
            )
            widest, highest = max(widest, width), max(highest, height)
            render = self._render_depth if sensor.depth else self._render
            self.readers[name] = partial(render, camera, mujoco.MjrRect(0, 0, width, height))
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
        picture = np.empty((area.height, area.width, 3), np.uint8)
        self._draw(camera, area)
        mujoco.mjr_readPixels(picture, None, area, self._context)
        return picture[::-1]  # OpenGL's rows go upwards

    def _render_depth(self, camera: Any, area: Any) -> Picture:
        """Along the camera's axis. It is NaN where nothing is in range, as a real camera's."""
        buffer = np.empty((area.height, area.width), np.float32)
        self._draw(camera, area)
        mujoco.mjr_readPixels(None, buffer, area, self._context)
        model = self._scene.model
        near, far = model.stat.extent * np.array([model.vis.map.znear, model.vis.map.zfar])
        depth = near / (1 - buffer * (1 - near / far))
        return np.where(buffer < 1, depth, np.nan).astype(np.float32)[::-1]

    def _draw(self, camera: Any, area: Any) -> None:
        scene = self._scene
        scene.settle()
        self._gl.make_current()
        mujoco.mjv_updateScene(
            scene.model, scene.data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, self._shapes
        )
        mujoco.mjr_render(area, self._shapes, self._context)
