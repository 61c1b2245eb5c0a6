"""The protocols under which MARS and the sequence model were published."""
