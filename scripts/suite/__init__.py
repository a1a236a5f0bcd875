"""The published models that the tests and the benchmark share, and their inputs."""
