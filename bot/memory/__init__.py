"""Reading memory: who may recall what, and how it is searched and put into a prompt. `api` is the way in."""
