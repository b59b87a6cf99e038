"""Shapley values of a link of trees and terms, sampled inside the model."""
