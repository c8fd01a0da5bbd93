"""Draw a synthetic chest radiograph with chosen findings, and write the report that describes it."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.random import Generator

from radseek.images.picture import Pixels

Lung = Literal["left", "right"]
Language = Literal["en", "zh"]
# A radiograph faces the viewer: the patient's left is on the right.
_DIRECTION = {"left": 1, "right": -1}


@dataclass(frozen=True)
class Findings:
    large_heart: bool = False
    effusion: Lung | None = None
    nodule: Lung | None = None
    line: bool = False

    @classmethod
    def random(cls, rng: Generator) -> Self:
        lungs: list[Lung | None] = ["left", "right", None, None, None, None]
        return cls(rng.random() < 0.3, lungs[rng.integers(6)], lungs[rng.integers(6)], rng.random() < 0.25)


def draw(findings: Findings, rng: Generator, side: int = 512) -> Pixels:
    """Twelve-bit pixels, dense tissue bright."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].astype(np.float32)
    x, y = (x - rng.normal(0, 0.015)) * rng.uniform(0.96, 1.06), (y - rng.normal(0, 0.015)) * rng.uniform(0.96, 1.06)

    def step(distance: Pixels, blur: float) -> Pixels:
        return 0.5 + 0.5 * np.tanh(distance / blur)

    def ellipse(across: float, down: float, width: float, height: float, blur: float = 0.05) -> Pixels:
        return step(1 - np.hypot((x - across) / width, (y - down) / height), blur)

    air = np.zeros_like(x)
    for lung, direction in _DIRECTION.items():
        outward = x * direction
        floor = 0.5 + 1.1 * (outward - 0.35) ** 2
        if findings.effusion == lung:
            floor = rng.uniform(0.15, 0.3) - 0.5 * np.maximum(outward - 0.3, 0) ** 2
        air += ellipse(0.38 * direction, 0.12, 0.36, 0.88) * step(floor - y, 0.02) * step(outward - 0.09, 0.03)
    heart = rng.uniform(0.44, 0.52) if findings.large_heart else rng.uniform(0.24, 0.3)
    air *= 1 - 0.9 * ellipse(0.1, 0.33, heart, 0.2 + heart / 3)
    ribs = np.sin(24 * (y - 0.9 * (np.abs(x) - 0.25) ** 2) + rng.uniform(0, 6)) * step(np.abs(x) - 0.08, 0.02)
    spine = step(0.06 - np.abs(x), 0.02) * (1 + 0.15 * np.sin(45 * y))
    density = ellipse(0, 0.35, 0.92, 1.35) * (0.62 - 0.45 * air + 0.07 * air * step(ribs - 0.3, 0.2) + 0.14 * spine)
    if findings.nodule:
        radius = rng.uniform(0.06, 0.085)
        across = _DIRECTION[findings.nodule] * rng.uniform(0.32, 0.45)
        density += 0.42 * ellipse(across, rng.uniform(-0.42, -0.22), radius, radius, 0.15)
    if findings.line:
        course = -0.15 - 0.9 * np.maximum(-0.35 - y, 0) ** 2 * rng.uniform(1, 1.6)
        density += 0.45 * step(0.012 - np.abs(x - course), 0.004) * step(rng.uniform(-0.05, 0.1) - y, 0.01)
    density += 0.04 + rng.normal(0, 0.012, density.shape)
    return np.asarray(np.clip(density * 4095, 0, 4095), np.uint16)


# For each finding: the ways to report it, and the ways to report its absence.
_WORDING = {
    "en": {
        "large_heart": (
            ["The heart is enlarged.", "There is cardiomegaly.", "Enlarged cardiac silhouette."],
            ["The heart size is normal.", "Normal cardiac silhouette."],
        ),
        "effusion": (
            ["There is a {} pleural effusion.", "Large {} pleural effusion.", "Fluid fills the {} lung base."],
            ["No pleural effusion.", "There is no effusion or pneumothorax."],
        ),
        "nodule": (
            ["A nodule is seen in the {} upper lung.", "Round nodule in the {} upper lobe."],
            ["No pulmonary nodule.", "No nodule or mass is seen."],
        ),
        "line": (["A central venous line ends in the SVC.", "Central venous catheter in place."], [""]),
    },
    "zh": {
        "large_heart": (["心影增大。", "心脏扩大。"], ["心影大小正常。", "心影未见增大。"]),
        "effusion": (["{}侧胸腔积液。", "{}侧可见胸腔积液。"], ["未见胸腔积液。"]),
        "nodule": (["{}上肺可见结节。", "{}肺上叶结节影。"], ["两肺未见结节。"]),
        "line": (["可见中心静脉导管。"], [""]),
    },
}
_LAYOUT = {
    "en": ("TECHNIQUE: Synthetic phantom, not a patient.\nFINDINGS: {}\nIMPRESSION: {}", " ", "Normal chest."),
    "zh": ("检查方法：合成体模，并非患者。\n影像表现：{}\n诊断结论：{}", "", "胸部未见异常。"),
}


def describe(findings: Findings, rng: Generator, language: Language = "en") -> str:
    layout, space, normal = _LAYOUT[language]
    sentences, impression = [], []
    for name, (present, absent) in _WORDING[language].items():
        found = getattr(findings, name)
        lung = {"left": "左", "right": "右"}.get(found) if language == "zh" else found
        sentences.append(rng.choice(present if found else absent).format(lung))
        if found:
            impression.append(rng.choice(present).format(lung))
    return layout.format(space.join(sentences).strip(), space.join(impression) or normal)
