"""What turns a study's parameters and files into its inputs, and what serves one study alone."""
