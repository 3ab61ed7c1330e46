"""Commands over the API, with no logic of their own."""
