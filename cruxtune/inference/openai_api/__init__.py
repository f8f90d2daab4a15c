"""OpenAI's protocol as servers really speak it: their requests, responses and errors."""
