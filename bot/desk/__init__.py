"""The help desk: drafts for staff, calls for a person, and ratings."""
