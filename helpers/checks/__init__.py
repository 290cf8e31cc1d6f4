"""Questions asked of data and models before a score is believed."""
