from loadstone import get_version_string
from loadstone import package_name as package_name

__version__ = get_version_string()
