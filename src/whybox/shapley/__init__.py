"""Shapley values of any function of a matrix, against a whole background.

A row's values are the mean, over background rows, of the values of one small game each: the row
against that background row. Solving one such game is a *visit*.
"""
