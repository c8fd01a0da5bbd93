"""The towers, in torch. A service that has them compiled never imports this."""

import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
