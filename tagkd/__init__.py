"""Learning from the tags that people put on photos.

The names in `__all__` are the public API, which later releases keep. Each is imported when it is
first used, so that `import tagkd` loads no JAX.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

_PUBLIC = {
    "BertClassifier": "models.bert:BertClassifier",
    "BertEncoder": "models.bert:BertEncoder",
    "Classifier": "privacy.jobs:Classifier",
    "Family": "privacy.jobs:Family",
    "ImageClassifier": "active.classifier:ImageClassifier",
    "Inputs": "data.inputs:Inputs",
    "Interrupted": "core.errors:Interrupted",
    "Job": "privacy.jobs:Job",
    "Learner": "active.learner:Learner",
    "ModelFiles": "core.model_files:ModelFiles",
    "Pool": "active.pool:Pool",
    "Predictor": "inference.predictor:Predictor",
    "Round": "active.methods.own:Round",
    "Scanner": "scan.scanner:Scanner",
    "SemanticVae": "models.vae:SemanticVae",
    "TableOptions": "data.options:TableOptions",
    "TagCNN": "models.tagcnn:TagCNN",
    "Trained": "privacy.jobs:Trained",
    "UserError": "core.errors:UserError",
    "compare_runs": "studies.compare:compare",
    "cover_photo": "share.covering:cover_photo",
    "criteria": "active.methods.criteria",
    "evaluate": "studies.evaluation.evaluate:evaluate",
    "extract_features": "features.images:extract_features",
    "join_hosts": "training.distributed:initialize",
    "load_backbone": "models.backbones:load_backbone",
    "load_config": "launch.configs:load_config",
    "load_encoder": "models.encoders:load_encoder",
    "load_text_vectors": "features.texts:load_text_vectors",
    "load_vectors": "features.tags:load_vectors",
    "losses": "training.losses",
    "prepare": "training.runtime:prepare",
    "read_album": "data.albums:read_album",
    "read_records": "data.reader:read_records",
    "register_family": "privacy.families:register_family",
    "register_loss": "privacy.own_losses:register_loss",
    "register_strategy": "active.methods.catalog:register_strategy",
    "run_active": "active.simulation.experiment:run",
    "run_analyze": "privacy.analyses.analyze:run",
    "run_kd": "privacy.experiments.kd:run",
    "run_semi": "privacy.experiments.semi:run",
    "run_sweep": "studies.sweep:run",
    "show_notices": "core.console:show_notices",
    "show_report": "reports.notebook:show_report",
    "updates": "active.methods.updates",
    "with_criterion": "active.methods.catalog:with_criterion",
}
__all__ = list(_PUBLIC)

if TYPE_CHECKING:
    from tagkd.active.classifier import ImageClassifier
    from tagkd.active.learner import Learner
    from tagkd.active.methods import criteria, updates
    from tagkd.active.methods.catalog import register_strategy, with_criterion
    from tagkd.active.methods.own import Round
    from tagkd.active.pool import Pool
    from tagkd.active.simulation.experiment import run as run_active
    from tagkd.core.console import show_notices
    from tagkd.core.errors import Interrupted, UserError
    from tagkd.core.model_files import ModelFiles
    from tagkd.data.albums import read_album
    from tagkd.data.inputs import Inputs
    from tagkd.data.options import TableOptions
    from tagkd.data.reader import read_records
    from tagkd.features.images import extract_features
    from tagkd.features.tags import load_vectors
    from tagkd.features.texts import load_text_vectors
    from tagkd.inference.predictor import Predictor
    from tagkd.launch.configs import load_config
    from tagkd.models.backbones import load_backbone
    from tagkd.models.bert import BertClassifier, BertEncoder
    from tagkd.models.encoders import load_encoder
    from tagkd.models.tagcnn import TagCNN
    from tagkd.models.vae import SemanticVae
    from tagkd.privacy.analyses.analyze import run as run_analyze
    from tagkd.privacy.experiments.kd import run as run_kd
    from tagkd.privacy.experiments.semi import run as run_semi
    from tagkd.privacy.families import register_family
    from tagkd.privacy.jobs import Classifier, Family, Job, Trained
    from tagkd.privacy.own_losses import register_loss
    from tagkd.reports.notebook import show_report
    from tagkd.scan.scanner import Scanner
    from tagkd.share.covering import cover_photo
    from tagkd.studies.compare import compare as compare_runs
    from tagkd.studies.evaluation.evaluate import evaluate
    from tagkd.studies.sweep import run as run_sweep
    from tagkd.training import losses
    from tagkd.training.distributed import initialize as join_hosts
    from tagkd.training.runtime import prepare
else:

    def __getattr__(name: str) -> Any:
        if name not in _PUBLIC:
            raise AttributeError(f"module 'tagkd' has no attribute {name!r}")
        return pkgutil.resolve_name(f"tagkd.{_PUBLIC[name]}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_PUBLIC})
