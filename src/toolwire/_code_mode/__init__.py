"""Code mode: the model writes Python that calls tools, and a sandbox runs it as a child run."""
