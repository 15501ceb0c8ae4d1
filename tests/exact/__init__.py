"""A black-box audit of reports against answers known in exact arithmetic.

It calls only `solve` and `verify`, and takes no code and no notion of scale from them.

    rational, model              exact linear algebra; problems with their known answers
    polyhedral, conic, faces     the oracles: active-set enumeration, planted KKT pairs, closed forms
    changes, families, points    what is drawn
    spelling                     the same problem in cvxpy
    thresholds                   what the contract requires and forbids
    audit, witnesses, lagrange   the checks of a report's fields
    campaign                     one seed, from the draw to its list of faults
"""
