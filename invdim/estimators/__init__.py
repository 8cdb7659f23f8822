"""Estimators with the tensorss of scikit-learn."""
