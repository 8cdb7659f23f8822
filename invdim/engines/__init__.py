"""Engines that turn a space into exact counts. Each names its method and its cost."""
