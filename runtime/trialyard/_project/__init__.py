"""Projects: `cogment.yaml`, its protos, its implementations and its scenarios."""

from trialyard._project.cogment_files import read_parameter_file, write_cogment_modules
from trialyard._project.overrides import Overrides, Placement, Text, parse_setting
from trialyard._project.project import Project, prepare_imports
from trialyard._project.scenarios.layers import Scenario

__all__ = [
    "Overrides",
    "Placement",
    "Project",
    "Scenario",
    "Text",
    "parse_setting",
    "prepare_imports",
    "read_parameter_file",
    "write_cogment_modules",
]
