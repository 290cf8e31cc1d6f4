"""Order lines and their query; public data sets; simulators."""
