"""Files to typed tables; label cleaning; public data sets; simulators."""
