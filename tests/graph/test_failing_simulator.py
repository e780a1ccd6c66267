"""A simulator that cannot go on ends its graph, and says why."""

from support.scenes import write_shaky_robot


def test_a_scene_that_blows_up_under_way_ends_the_run(start, folder):
    command = start("deploy", "pendulum", "--sim", "--robot", write_shaky_robot(folder), "--steps=500")
    assert command.finish() == 1
    assert "the simulation is unstable: the joint 'hinge'" in command.output
