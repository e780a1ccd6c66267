"""MuJoCo and Gymnasium behind one interface."""
