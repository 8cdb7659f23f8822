"""Builds the manual: sphinx-build -W docs docs/_build"""

import invdim

project = "invdim"
release = invdim.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "sphinx_click"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
numpydoc_show_class_members = False
suppress_warnings = ["ref.citation"]  # References also lists papers that the text does not cite
html_show_copyright = False
html_theme_options = {"page_width": "1100px", "fixed_sidebar": True}
