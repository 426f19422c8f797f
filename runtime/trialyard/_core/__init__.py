"""The rules of one trial, with no I/O and no clock: events and the time go in, effects come out."""
