"""The Triton front end: from the text of Triton's own IR, TTIR, to a tile kernel."""

from lanewise.frontend.triton.importer import Imported, parameter_types, translate

__all__ = ["Imported", "parameter_types", "translate"]
