"""All SQL lives in this package. Other layers reach it through `store.Store`."""
