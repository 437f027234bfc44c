"""Loopback stand-ins for Discord, Slack and OpenAI, and a driver that runs the real executable against them."""
