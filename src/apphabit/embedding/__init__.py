"""CAP's graphs, their joint training and the vector space."""
