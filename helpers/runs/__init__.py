"""Parameters, inputs, the run folder, the saved model and the command."""
