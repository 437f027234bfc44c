"""The `/memory` chat commands: `spec` lists them, `parse` reads them, and `dispatch` calls one of the `handlers`."""
