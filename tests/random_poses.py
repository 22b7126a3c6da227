"""Hypothesis strategies for vectors and poses."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bulletmovers import CFrame

numbers = st.floats(-10, 10) | st.floats(-1e-7, 1e-7)
vectors = st.tuples(numbers, numbers, numbers).map(np.array)
directions = vectors.filter(lambda v: np.linalg.norm(v) > 1e-3).map(lambda v: v / np.linalg.norm(v))
frames = st.builds(lambda at, turn: CFrame(at, Rotation.from_rotvec(turn).as_quat()), vectors, vectors)
