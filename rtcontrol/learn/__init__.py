"""The learner: the home of torch."""
