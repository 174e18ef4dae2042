"""The CAP paper's experiments, as tidy tables and figures."""
