"""Settings: the operator's variables in `environment`, and what admins choose with `/memory set` in `policy`."""
