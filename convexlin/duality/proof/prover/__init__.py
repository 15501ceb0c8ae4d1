"""Finding evidence. Everything here is a proposal, which counts only once the checker accepts it."""
