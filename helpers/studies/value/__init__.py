"""The customer-value study."""
