"""The rules of one trial: events and the time go in, effects come out."""
