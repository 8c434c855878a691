"""The JointCore paper's studies."""
