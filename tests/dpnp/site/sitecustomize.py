"""Has Python read the checkout's `.pth` file, as it reads the one that the wheel installs."""

import site
from pathlib import Path

site.addsitedir(Path(__file__).parents[3] / "python")
