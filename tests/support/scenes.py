"""Scenes whose physics blows up."""

_SPRUNG = """<mujoco><option timestep="0.02" gravity="0 0 0"/>
  <worldbody>
    <body><joint name="hinge" stiffness="5000" springref="{rest}"/><geom size="0.1" mass="1"/></body>
  </worldbody>
</mujoco>"""


def write_shaky_robot(folder, at_rest=False):
    """The pendulum, with a spring that is too stiff. It blows up once it is pushed, or even `at_rest`."""
    (folder / "sprung.xml").write_text(_SPRUNG.format(rest=0.1 if at_rest else 0))
    (folder / "shaky.yaml").write_text("extends: pendulum\ntask: null\nsim: {scene: sprung.xml}\n")
    return "shaky.yaml"
