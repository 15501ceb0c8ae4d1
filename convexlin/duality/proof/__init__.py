"""Brackets that hold in exact arithmetic, for the problem whose data are the doubles that the user gave."""
