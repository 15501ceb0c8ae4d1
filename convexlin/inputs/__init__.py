"""Argument checks shared by the builders and the estimators. Nothing here modifies what it is given."""
