"""The paper's epoch: one beam or a batch, on sensors that the caller gives."""
