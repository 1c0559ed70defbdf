# %% [markdown] tags=["slide"]
# # 11 · The Facial Dynamics Map
#
# **Can you read a face that has been taken away?** A weather chart gives one arrow of wind for each region. Below are three such charts of skin: a smile, a frown, and a lift of the brows. Ignore the strays at the edges. Which is which?

# %%
import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed

import ferlearn as fl
from ferlearn.motion import dynamics
from ferlearn.teaching import (
    Choice,
    Frames,
    Slider,
    chart,
    check,
    check_target,
    explore,
    load_optional_dataset,
    picture,
    play,
    quiz,
    show,
    use_style,
)

use_style()

# %%
SUBJECT = fl.rig.cast()[0]
BROWS = {1: 1, 2: 1}  # action units 1 and 2 lift the brows
fdm = fl.FacialDynamicsMap()  # a black box for now


def render_frames(actions, amplitude=2, drift=(0, 0), n_frames=7, **options):
    """Return grey frames of a movement that peaks halfway. The drift is in pixels a step."""
    options = {"n_frames": n_frames, "apex": n_frames // 2, "noise": 0.008} | options
    total_drift = (n_frames - 1) * np.array(drift)
    take = fl.rig.render_clip(SUBJECT, actions, amplitude=amplitude, drift=total_drift, **options)
    return fl.to_grey(take.frames)


# %%
def to_unit_vector(degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=-1)


COMPASS = to_unit_vector(np.arange(0, 360, 36))


def draw_map(codes, title, face=None):
    """Draw (rows, columns, 10) codes as arrows. You may skip this function."""
    side = 128 / len(codes)
    cells = np.argwhere(codes.any(axis=-1))
    centres = ((cells[:, ::-1] + 0.5) * side - 0.5) @ [1, 1j]  # as x + iy
    arrows = codes[tuple(cells.T)] @ COMPASS @ [1, 1j]
    outline = np.array([-1, 1, 0.3 + 0.45j, 1, 0.3 - 0.45j, np.nan])
    path = centres[:, None] + 0.42 * side * arrows[:, None] * outline
    background = np.full((128, 128), 0.94) if face is None else 0.45 + 0.55 * face
    return picture(background, title).line(path.real, path.imag, "blue")


# %% tags=["slide"]
opening_clips = [render_frames(actions, drift=(0.1, 0.1)) for actions in ({4: 1}, BROWS, {12: 1})]
opening_maps = [fdm.codes(fdm.flows(each))[:, :, 0] for each in opening_clips]
show(map(draw_map, opening_maps, "ABC"), width=220)

# %% [markdown]
# Press play for the answer.

# %%
play(*opening_clips, titles=["A: frown", "B: brows", "C: smile"], start=3, fps=6, width=160)

# %% [markdown]
# The charts show no skin tone, lamp or likeness: only which way each part went. That is Xu, Zhang and Wang's **Facial Dynamics Map** (FDM). Wei, our source for Part III, joins it to a second feature in lesson 12. FDM throws nearly everything away, in four stages. By the end you will be able to
#
# - take the head's motion out of a flow, and say why the mean is the wrong tool;
# - find the direction of a block of motion, by iteration and by PCA, and avoid PCA's two traps;
# - code those directions for a classifier, and measure which of the stages matter.
#
# You need the flow of [lesson 10](10_optical_flow.ipynb), the scatter matrix of [lesson 07](07_fast_pca.ipynb), and the paired comparison of [lesson 09](09_honest_evaluation.ipynb). New terms are in the [glossary](glossary.md). Allow 90 minutes.
#
# ## 1. Head motion compensation
#
# Clips differ in length, so we first **resample** each to seven frames. Then we take the flow from each frame to the *next*, which makes six **steps** of time. Here are the brows again, on a head that slides sideways.

# %%
clip = render_frames(BROWS, amplitude=2, drift=(0.25, 0))
frames = fl.resample_clip(clip, 7)
flows = np.array([fl.optical_flow(frames[t], frames[t + 1]) for t in range(6)])
print(f"steps, rows, columns, (u, v): {flows.shape}, or {flows.size:,} numbers")
show([picture(fl.flow_colours(flow, 1), f"step {t}") for t, flow in enumerate(flows)], width=125)

# %% [markdown]
# Red is right, violet up and green down, and full colour is one pixel. The pink wash is the head, which adds the same vector to every pixel. Estimating that vector and subtracting it is **motion compensation**.
#
# The obvious estimate is the mean flow. But suppose that the head moves by $h$, and that a fraction $s$ of the face moves by a further $e$. Then
#
# $$\text{mean} = (1 - s)\,h + s\,(h + e) = h + s\,e$$
#
# Subtract that, and all the skin that kept still is left with $-s\,e$. It seems to move *against* the expression.
#
# FDM asks instead: which correction leaves the most pixels at exactly zero? That is the commonest value, the **mode**. It is a **robust estimator**: a minority of **outliers** cannot drag it. Measured values never repeat exactly, so we count them in bins a hundredth of a pixel wide. FDM calls this **fine alignment**.


# %%
def find_mode(values, bin_width=0.01):
    bins, counts = np.unique(np.rint(values / bin_width), return_counts=True)
    return bin_width * bins[counts.argmax()]


def estimate_head_motion(flow):
    return np.array([find_mode(flow[..., 0]), find_mode(flow[..., 1])])


# %% tags=["check-output"]
aligned = np.array([flow - estimate_head_motion(flow) for flow in flows])
np.allclose(aligned, dynamics.fine_align(flows), atol=1e-5)

# %% tags=["claim"]
assert np.allclose(aligned, dynamics.fine_align(flows), atol=1e-5)

# %% [markdown]
# Below is a single step, in which the brows go up and the head goes down.
#
# **Predict.** As the amplitude grows, what happens to the mean, and to the mode? And which drift makes the *brows* look still in the first panel?


# %%
def draw_compensation(amplitude, drift):
    drift = (0, 2 * drift)  # over two steps
    take = fl.rig.render_clip(SUBJECT, BROWS, n_frames=3, amplitude=amplitude, drift=drift)
    flow = fl.optical_flow(take.frame(0), take.frame(1))
    mean = flow.mean(axis=(0, 1))
    mode = estimate_head_motion(flow)
    counts, edges = np.histogram(flow[..., 1], 110, (-4, 1.5))
    layout = {"xlabel": "v (pixels)", "ylabel": "relative count", "aspect": 1}
    title = f"Mean {mean[1]:+.2f}, mode {mode[1]:+.2f}"
    histogram = chart(title, xlim=(-4, 1.5), ylim=(0, 1.1), **layout)
    histogram.bars(edges[1:] - 0.025, counts / counts.max(), "grey", width=0.05)
    histogram.line(mean[1], [0, 1.1], "red", "mean")
    histogram.points(mode[1], 1, "blue", "mode", size=4)
    versions = {"As estimated": flow, "Less the mean": flow - mean, "Less the mode": flow - mode}
    return [*(picture(fl.flow_colours(versions[name], 1), name) for name in versions), histogram]


# %%
explore(
    draw_compensation,
    amplitude=Slider("amplitude (pixels)", 0.2, 3, start=1.5, step=0.1),
    drift=Slider("head drift, v (pixels)", -1, 1.4, start=0.5, step=0.1),
    width=180,
)

# %% tags=["claim"]
v = fl.optical_flow(*render_frames(BROWS, amplitude=1.5, drift=(0, 0.5), n_frames=3)[:2])[..., 1]
assert abs(v.mean() - 0.5) > abs(find_mode(v) - 0.5) + 0.1

# %% [markdown]
# <details><summary><b>What you should have seen</b></summary>
#
# The histogram has a spike, the still skin, and a long tail, the brows. The tail drags the mean, so in the second panel cheeks and chin seem to sink. The mode stays on the spike, and follows the drift.
#
# When the drift nearly equals the amplitude, the brows turn pale in the first panel, and it is the rest of the face that moves.
#
# </details>
#
# ## 2. Spatiotemporal cuboids
#
# Lesson 05 cut an image into blocks, to tolerate small shifts. A stack of flows has time as well, so we cut it three ways: into 8 rows, 8 columns and 2 **segments** of time. Each piece is a **cuboid**, here 16 × 16 pixels by 3 steps. We follow two on one brow.

# %% tags=["check-output"]
pieces = aligned.reshape(2, 3, 8, 16, 8, 16, 2)  # segment, step, row, y, column, x, (u, v)
cuboids = pieces.transpose(2, 4, 0, 1, 3, 5, 6).reshape(8, 8, 2, 3, 256, 2)
print("rows, columns, segments, steps, pixels, (u, v):", cuboids.shape)
np.allclose(cuboids, dynamics.cut_cuboids(aligned, grid=(8, 8, 2)))

# %% tags=["claim"]
assert np.allclose(cuboids, dynamics.cut_cuboids(aligned, grid=(8, 8, 2)))


# %%
def draw_cloud(vectors, title):
    layout = {"xlabel": "u (pixels a step)", "ylabel": "v (pixels a step)", "aspect": 1}
    panel = chart(title, xlim=(-1.3, 1.3), ylim=(1.3, -1.3), **layout)
    return panel.points(vectors[..., 0], vectors[..., 1], "sky", size=1)


# %% tags=["slide"]
cuboid_row = 1
cuboid_column = 2
rise, fall = cuboids[cuboid_row, cuboid_column]

face_panel = picture(clip[3], f"Row {cuboid_row}, column {cuboid_column}")
face_panel.box(16 * cuboid_column - 0.5, 16 * cuboid_row - 0.5, 16, 16)
show([face_panel, draw_cloud(rise, "Segment 0"), draw_cloud(fall, "Segment 1")], width=200)

# %% [markdown]
# Each dot is the tip of one pixel's flow vector at one step. The brow rises in segment 0, and falls in segment 1.
#
# **Exercise 11.1.** Fetch one cuboid by slicing. `flows` has shape (T, H, W, 2), and `grid` is (rows, columns, segments), which divide H, W and T exactly. Count from 0, and return an array of shape (steps, height, width, 2).


# %%
def one_cuboid(flows, grid, row, column, segment):
    steps = ...
    height = ...
    width = ...
    return ...


check("11.1", one_cuboid)

# %% [markdown]
# ## 3. The principal direction
#
# ### By iteration
#
# We want a unit vector $\xi$ (xi) to stand for the whole cloud: its **principal direction**. Write $w_{p,t}$ for the flow of pixel $p$ at step $t$. The dot product $\xi \cdot w_{p,t}$ is how far that pixel went along $\xi$.

# %% [markdown] tags=["slide"]
# A twitch may fill only one step, and a different step at each pixel. So let every pixel offer its *best* step, and add up the offers. This **objective function** measures agreement with $\xi$:
#
# $$J(\xi) = \sum_p \max_t\; \xi \cdot w_{p,t}$$

# %% [markdown]
# Given $\xi$, the best steps are easy to select. Given those, the best $\xi$ is easy too. So take turns, which is **alternating optimisation**:
#
# 1. **Select**, at each pixel, the vector with the largest dot product with $\xi$. Call their sum $m$.
# 2. **Update** the direction to $\xi' = m / \lVert m \rVert$.
#
# Wei tells us that FDM iterates to make the dot products large. The details are our reconstruction.


# %%
def select_vectors(cuboid, xi):
    best_steps = (cuboid @ xi).argmax(axis=0)  # one for each pixel
    return cuboid[best_steps, np.arange(cuboid.shape[1])]


def iterate_direction(cuboid, xi, iteration_count=20):
    """Return xi at the start, and after each iteration."""
    path = [xi]
    for _ in range(iteration_count):
        m = select_vectors(cuboid, path[-1]).sum(axis=0)
        path.append(m / np.linalg.norm(m))
    return np.array(path)


# %% [markdown]
# An iteration can never lower $J$:
#
# $$J(\xi) \;=\; \xi \cdot m \;\le\; \lVert m \rVert \;=\; \xi' \cdot m \;\le\; J(\xi')$$
#
# Read it from the left. The selected vectors are the best for $\xi$, so their dot products add up to $J(\xi)$. No unit vector's dot product with $m$ exceeds $m$'s length, and $\xi'$ attains it. Last, $\xi' \cdot m$ scores $\xi'$ on the *old* selection, and selecting afresh can only help.

# %%
print("ours:   ", iterate_direction(rise, COMPASS[0])[-1].round(2))
print("package:", dynamics.iterated_direction(rise, start=COMPASS[0], tol=0).round(2))

# %% tags=["claim"]
both = np.concatenate([rise, fall])
for cuboid in rise, both:
    for start in COMPASS:
        path = iterate_direction(cuboid, start)
        assert np.diff([dynamics.agreement(cuboid, xi) for xi in path]).min() > -1e-3
        expected = dynamics.iterated_direction(cuboid, start=start, tol=0)
        assert np.allclose(path[-1], expected, atol=0.01)

# %% [markdown]
# But climbing finds *a* peak, a **local maximum**, which need not be the highest. Angles run clockwise from the right, so 90° is down and 270° is up.
#
# **Predict.** The cuboid below holds both the rise and the fall. How many peaks has $J$? Where will a climb from 20° end, and one from 340°? What if it holds the rise alone?


# %%
def draw_iteration(choices, content, start, iteration_count):
    cuboid = choices[content]
    path = iterate_direction(cuboid, to_unit_vector(start), iteration_count)
    left = draw_cloud(cuboid, f"After iteration {iteration_count}")
    left.points(*select_vectors(cuboid, path[-1]).T, "orange", "selected", size=1)
    left.line([0, path[-1, 0]], [0, path[-1, 1]], "black", "ξ")
    angles = np.arange(0, 361, 4)
    objective = (cuboid @ to_unit_vector(angles).T).max(axis=0).mean(axis=0)
    path_angles = np.degrees(np.arctan2(path[:, 1], path[:, 0])) % 360
    path_values = (cuboid @ path.T).max(axis=0).mean(axis=0)
    layout = {"xlabel": "angle of ξ (degrees)", "ylabel": "J per pixel (pixels)", "aspect": 1}
    right = chart(f"J per pixel: {path_values[-1]:.3f}", xlim=(0, 360), ylim=(-0.5, 1), **layout)
    right.line(angles, objective)
    right.points(path_angles, path_values, "grey")
    return [left, right.points(path_angles[-1], path_values[-1], "black", size=5)]


# %%
choices = {"rise and fall": np.concatenate([rise, fall]), "the rise": rise, "the fall": fall}
explore(
    draw_iteration,
    choices=choices,
    content=Choice("the cuboid holds", list(choices)),
    start=Slider("start (degrees)", 0, 355, start=20, step=5),
    iteration_count=Slider("iterations", 0, 5, start=1),
    width=270,
)

# %% tags=["claim"]
both = choices["rise and fall"]
assert iterate_direction(both, to_unit_vector(20))[-1, 1] > 0.9
assert iterate_direction(both, to_unit_vector(340))[-1, 1] < -0.9
assert all(iterate_direction(rise, to_unit_vector(a))[-1, 1] < -0.9 for a in range(0, 360, 5))

# %% [markdown]
# <details><summary><b>What you should have seen</b></summary>
#
# On the brow, two peaks, opposite and of nearly equal height. From 20° the climb ends pointing down, and from 340° pointing up. The answer tells us about the **initialisation**, and not about the brow. With the rise alone, every start ends pointing up.
#
# That is why time is cut into segments. The package also starts along the mean flow of the cuboid's fastest step.
#
# </details>
#
# **Exercise 11.2.** Write $J$ from its formula, as a sum. `cuboid` has shape (steps, pixels, 2), and `xi` is a unit vector.


# %%
def agreement(cuboid, xi):
    dot_products = ...
    return ...


check("11.2", agreement)

# %% [markdown]
# ### By PCA
#
# Tu and Liu found the iteration slow, and replaced it with PCA: centre the cuboid's vectors, and take the leading eigenvector of their 2 × 2 scatter matrix. They report similar accuracy in far less time.


# %%
def find_pca_axis(cuboid, centre):
    w = cuboid.reshape(-1, 2)
    z = w - w.mean(axis=0) if centre else w
    return np.linalg.eigh(z.T @ z).eigenvectors[:, -1]  # the largest eigenvalue comes last


# %% tags=["claim"]
for centre in True, False:
    assert abs(find_pca_axis(rise, centre) @ dynamics.pca_direction(rise, center=centre)) > 0.9999

# %% [markdown] tags=["slide"]
# **Predict.** In this made-up cuboid, every pixel moves steadily to the right, give or take some noise. Which way will the published, centred PCA point? Will a faster motion help it? Will more spread along the motion?


# %%
def draw_pca_axes(speed, spread):
    cuboid = np.random.default_rng(0).normal((speed, 0), (spread, 0.15), (3, 256, 2))
    panels = []
    for title, centre in ("Centred, as published", True), ("Not centred", False):
        panel = draw_cloud(cuboid - centre * cuboid.mean(axis=(0, 1)), title)
        panel.line(*np.outer(find_pca_axis(cuboid, centre), [-1.2, 1.2]), "red", "PCA's axis")
        panels.append(panel.points(speed, 0, "black", "true motion"))
    return panels


# %% tags=["slide"]
explore(
    draw_pca_axes,
    speed=Slider("motion, u (pixels)", -1, 1, start=0.6, step=0.1),
    spread=Slider("spread of u (pixels)", 0.02, 0.3, start=0.05, step=0.01),
    width=250,
)

# %% tags=["claim"]
steady = np.random.default_rng(0).normal((0.6, 0), (0.05, 0.15), (3, 256, 2))
assert abs(find_pca_axis(steady, True)[0]) < 0.1
assert abs(find_pca_axis(steady, False)[0]) > 0.99

# %% [markdown]
# <details><summary><b>What you should have seen</b></summary>
#
# Centred PCA is **orthogonal** to the motion, and no speed helps: the left cloud never moves. It comes right only once the spread along the motion passes the spread across it, 0.15.
#
# Now set the motion to −0.6. Neither axis can tell left from right.
#
# </details>
#
# **The first trap is centring.** Split each of the $n$ vectors into their mean and the rest, $w = \bar w + z$. Square its dot product with $\xi$, and sum:
#
# $$\sum (\xi \cdot w)^2 = n\,(\xi \cdot \bar w)^2 + 2\,(\xi \cdot \bar w) \sum \xi \cdot z + \sum (\xi \cdot z)^2$$
#
# The middle term vanishes, since the $z$ sum to zero. Without centring, PCA maximises the other two together. With it, only the last is left, and we have dropped *the motion that the pixels share*.
#
# **The second trap is the sign ambiguity.** Squares cannot tell $\xi$ from $-\xi$, and a rising brow and a falling one lie along the same line. Tu and Liu's abstract does not say how they choose. We orient $\xi$ to the side of the mean flow.

# %%
for name, cuboid in ("rise", rise), ("fall", fall):
    eigenvector = find_pca_axis(cuboid, centre=True).round(2)
    print(f"{name}: eigenvector {eigenvector}, oriented {dynamics.pca_direction(cuboid).round(2)}")

# %% tags=["claim"]
assert dynamics.pca_direction(rise) @ dynamics.pca_direction(fall) < -0.9

# %% [markdown]
# On the brow, centred PCA found the right line after all. Skin speeds up and slows down, so its cloud is stretched *along* the motion. The shortcut works by that piece of luck.
#
# **Exercise 11.3.** Mend the sign for many cuboids at once. `axes` has shape (cuboids, 2), and `cuboids` has shape (cuboids, steps, pixels, 2). Return the axes, reversing each one whose dot product with its own cuboid's mean flow is negative.


# %%
def orient(axes, cuboids):
    means = ...
    is_reversed = ...
    return ...


check("11.3", orient)

# %% [markdown]
# ## 4. Quantisation
#
# FDM **quantises** each direction: it rounds it to one of ten, 36° apart. We number them clockwise from the right, as in `COMPASS`. That numbering is ours, and so are the two choices that follow.
#
# As numbers, the neighbours 9 and 0 would be far apart. So each cuboid gets ten features, with a 1 in its direction's and 0 in the others: a **one-hot encoding**.
#
# And a unit vector has forgotten how small the motion was, so mere noise would get an arrow as bold as a smile's. We measure a cuboid's **speed**, the root mean square length of its vectors. Unless that exceeds a threshold, the **noise floor**, all ten are 0.


# %%
def encode_directions(cuboids, directions, floor=0.1):
    nearest = (directions @ COMPASS.T).argmax(axis=-1)
    speeds = np.sqrt((cuboids**2).sum(axis=-1).mean(axis=(-2, -1)))
    return np.eye(10)[nearest] * (speeds > floor)[..., None]


# %% tags=["check-output"]
features = encode_directions(cuboids, dynamics.iterated_direction(cuboids)).ravel()
len(features), np.array_equal(features, fdm.transform([clip])[0])

# %% tags=["claim"]
assert np.array_equal(features, fdm.transform([clip])[0])

# %% [markdown]
# That is all of `fl.FacialDynamicsMap`: 8 × 8 × 2 × 10 features.
#
# **Predict.** What will the map show with no floor? With one segment? How coarse can the grid be, and still say "brows"?


# %%
def draw_segment(clip, aligned, step, side, segments, floor):
    segment = step * segments // len(aligned)
    cuboids = dynamics.cut_cuboids(aligned, (side, side, segments))[:, :, segment]
    codes = encode_directions(cuboids, dynamics.iterated_direction(cuboids), floor)
    return [
        picture(fl.flow_colours(aligned[step], 1), f"Aligned flow, step {step}"),
        draw_map(codes, f"Segment {segment} ({segments * codes.size} features)", clip[step]),
    ]


explore(
    draw_segment,
    clip=clip,
    aligned=aligned,
    step=Frames("Step", len(aligned), start=4, fps=3),
    side=Slider("rows and columns", 1, 16, start=8),
    segments=Choice("segments", [2, 1, 3, 6]),
    floor=Slider("floor (pixels a step)", 0, 0.8, start=0.1, step=0.02),
    width=256,
)

# %% [markdown]
# <details><summary><b>What you should have seen</b></summary>
#
# With no floor, the still nose is as loud as the brows. Even at 0.1 there are false arrows by the jaw, where the blank backdrop gives the flow nothing to follow. At 0.8 the brows vanish before the worst of those.
#
# With one segment, each brow cuboid must choose between its two peaks, and neighbours disagree. At four rows the brows still have a row to themselves; at two, they share it with the eyes and nose.
#
# </details>
#
# Straight up and straight down fall *between* two of our directions, so the brows' arrows lean either way at the whim of noise.
#
# **Exercise 11.4.** Without `COMPASS`, return the number, 0 to 9, of the direction nearest to $(u, v)$. Take the angle with `np.arctan2`. Number 0 is at 0°, 1 at 36°, and so on.


# %%
def direction_number(u, v):
    degrees = ...
    return ...


check("11.4", direction_number)

# %% [markdown]
# ## Where FDM fails
#
# FDM assumes that the head only *slides*, that the rise fills the first segment, and that the motion clears the floor. Here is the first segment's map when each fails.

# %%
head_roll = 3  # degrees
trials = {
    "Brows, as before": render_frames(BROWS),
    f"No expression;\nthe head rolls by {head_roll}°": render_frames(
        {}, sway=(0, 0, np.radians(head_roll))
    ),
    "Brows, but recording\nstarted early": render_frames(BROWS, n_frames=13, onset=6, apex=9),
    "Brows, very faint": render_frames(BROWS, amplitude=0.2),
}
trial_maps = [fdm.codes(fdm.flows(trial))[:, :, 0] for trial in trials.values()]
show(map(draw_map, trial_maps, trials), width=185)

# %% tags=["claim"]
usual, _, early, faint = (m[:2, 1:7, 7:9].sum() / 12 for m in trial_maps)  # 7 and 8 flank "up"
assert max(early, faint) < 0.5 * usual
assert min(usual, trial_maps[1].sum() / 64) > 0.7

# %% [markdown]
# A roll gives every pixel a different vector, so no single subtraction removes it, and the map shows a whirlpool. An early start pushes the whole expression into the second segment: FDM needs trimmed clips. And the floor that hides noise hides a faint movement too.
#
# ## An ablation study
#
# Which stages matter? Change one at a time, and let a classifier judge: that is an **ablation study**. Flow is the slow part, so every variant shares it.


# %%
def compute_map(flows, grid=(8, 8, 2), find_direction=dynamics.iterated_direction, floor=0.1):
    cuboids = dynamics.cut_cuboids(flows, grid)
    return dynamics.direction_codes(find_direction(cuboids), dynamics.cuboid_speed(cuboids), floor)


def find_uncentred_axis(cuboids):
    return dynamics.pca_direction(cuboids, center=False)


def find_rightward_axis(cuboids):
    xi = dynamics.pca_direction(cuboids)
    return np.where(xi[..., :1] < 0, -xi, xi)  # a sign that ignores the mean flow


def compute_variants(clip):
    flows = fdm.flows(fl.to_grey(clip))
    aligned = dynamics.fine_align(flows)
    return {
        "FDM": compute_map(aligned),
        "head left in": compute_map(flows),
        "mean, not mode": compute_map(flows - flows.mean(axis=1).mean(axis=1)[:, None, None]),
        "one segment": compute_map(aligned, grid=(8, 8, 1)),
        "2 rows, 2 columns": compute_map(aligned, grid=(2, 2, 2)),
        "PCA, centred": compute_map(aligned, find_direction=dynamics.pca_direction),
        "PCA, not centred": compute_map(aligned, find_direction=find_uncentred_axis),
        "PCA, careless sign": compute_map(aligned, find_direction=find_rightward_axis),
        "no floor": compute_map(aligned, floor=0),
    }


def compute_all_variants(clips):
    """Call compute_variants on each clip, with one thread for each core."""
    return Parallel(n_jobs=-1, prefer="threads")(map(delayed(compute_variants), clips))


# %%
data = fl.load_dataset("studio-clips")  # rendered on first use, which takes up to a minute
variants = compute_all_variants(data.clips)
data

# %% [markdown]
# Look before you score. These are the first segment's arrows, averaged over each class, and long where the clips agree. The rig's "repression" pulls the lip corners down, or pushes the chin up.

# %%
first_maps = np.array([each["FDM"][:, :, 0] for each in variants])
classes = np.unique(data.labels)
class_means = [first_maps[data.labels == label].mean(axis=0) for label in classes]
show(map(draw_map, class_means, classes), width=185)

# %% [markdown]
# The classifier is lesson 08's SVM, with default hyperparameters, on five subject-independent folds. The map learns nothing, so computing it before the split is no data leakage. We compare each variant with FDM in pairs.

# %%
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.svm import SVC


def run_ablation(variants, data):
    """Plot the comparison, and return each variant's score on each clip: 100 or 0."""
    folds = GroupKFold(min(5, len(set(data.subjects))))
    scores = {}
    for name in variants[0]:
        X = np.array([each[name].ravel() for each in variants])
        predicted = cross_val_predict(SVC(), X, data.labels, groups=data.subjects, cv=folds)
        scores[name] = 100.0 * (predicted == data.labels)
    _, ax = plt.subplots(figsize=(7.5, 3.4))
    for name in list(scores)[1:]:
        gains = scores[name] - scores["FDM"]
        interval = fl.person_interval(gains, data.subjects, bounds=(-100, 100))
        label = f"{name}: {scores[name].mean():.0f} %"
        ax.plot(interval, [label, label], "k", gains.mean(), label, "ko")
    ax.axvline(0, color="grey", linewidth=1)
    ax.invert_yaxis()
    ax.set_title(f"{data.name}: FDM scores {scores['FDM'].mean():.0f} %")
    ax.set_xlabel("accuracy minus FDM's (points), with a 95 % confidence interval")
    return scores


# %% tags=["slide"]
rig_scores = run_ablation(variants, data)

# %% tags=["claim"]
gains = {name: scores - rig_scores["FDM"] for name, scores in rig_scores.items()}
assert rig_scores["FDM"].mean() > 85
for name in "head left in", "one segment", "2 rows, 2 columns":
    assert fl.person_interval(gains[name], data.subjects, bounds=(-100, 100))[1] < -0.5
assert gains["PCA, careless sign"].mean() < -3
for name in "PCA, centred", "PCA, not centred", "no floor":
    assert abs(gains[name].mean()) < 3.5
assert gains["mean, not mode"].mean() > -1.5

# %% [markdown]
# On the rig, **four changes hurt:** leaving the head in, merging the segments, a coarse grid, and a careless sign. Centred PCA keeps up with the iteration, as Tu and Liu report. Our floor tidies the map, and buys no accuracy.
#
# **And the mean does no worse than the mode,** though we proved it wrong. Its false motion, $-s\,e$, is made from the expression, so it may itself be a clue to the label. A classifier needs its features to be consistent, and not to be true.
#
# Do not now report the best row as your score: that is **selection bias**.
#
# ## FDM on real faces
#
# Now the same study on RAVDESS, whose actors speak a sentence in seven expressions. **Predict** FDM's accuracy.

# %%
real_clips = load_optional_dataset("ravdess-clips")  # a 63 MB download

# %% tags=["slide"]
real_variants = compute_all_variants(real_clips.clips)
real_scores = run_ablation(real_variants, real_clips)
print(f"Chance: {100 / len(set(real_clips.labels)):.0f} %")

# %% tags=["claim"]
real_means = {name: scores.mean() for name, scores in real_scores.items()}
assert 22 < real_means["FDM"] < 38
assert max(real_means.values()) < 42
assert real_means["head left in"] > real_means["FDM"] - 2
for name in "one segment", "2 rows, 2 columns", "PCA, careless sign":
    assert real_means[name] < real_means["FDM"] - 2

# %% [markdown]
# FDM is now wrong on most clips, and no variant rescues it. Three of the four changes still cost accuracy. Leaving the head in no longer does, perhaps because these frames were already aligned by their landmarks.
#
# These clips are unfair to optical flow, and are not micro-expressions: they hold three frames a second of people who talk. The motion is mostly speech. An actor who looks angry throughout has hardly *moved* into anger, and FDM has thrown the look away.
#
# On SMIC and CASME II, two data sets of real micro-expressions, Guo and colleagues quote 55 % and 46 % for FDM, with three and five classes. The rig's score shows that the code works, and nothing about people.
#
# ## Challenge
#
# Calm the whirlpool. Here the brows rise while the head rolls. Rewrite `compensate_motion` so that **at least 10 of the 12 brow cuboids point up, and at most 5 of the 18 below them have an arrow**. (The backdrop has false arrows whatever you do.)
#
# <details><summary><b>Hint</b></summary>
#
# By lesson 10, a slide and a small roll give $(u, v) = (a - \theta y,\; b + \theta x)$. Fit $a$, $b$ and $\theta$ with `np.linalg.lstsq`. Least squares is a kind of mean, so the brows will drag it: drop the worse half of the pixels, and fit again.
#
# </details>


# %%
def compensate_motion(flow):
    return flow - estimate_head_motion(flow)


# %% tags=["answer"]
def compensate_motion(flow):
    y, x = np.indices(flow.shape[:2])
    design = np.zeros((*flow.shape, 3))  # the flow of one unit of a, b and theta
    design[..., :2] = np.eye(2)
    design[..., 2] = np.dstack([-y, x])
    is_inlier = np.ones(x.shape, bool)
    for _ in range(3):
        motion = np.linalg.lstsq(design[is_inlier].reshape(-1, 3), flow[is_inlier].ravel())[0]
        residual = flow - design @ motion
        lengths = np.linalg.norm(residual, axis=-1)
        is_inlier = lengths <= np.median(lengths)
    return residual


# %%
rolling_flows = fdm.flows(render_frames(BROWS, sway=(0, 0, np.radians(3))))
rolling_map = compute_map([compensate_motion(flow) for flow in rolling_flows])[:, :, 0]
show([draw_map(rolling_map, "Brows and a roll")], width=200)
check_target("Brow cuboids that point up", rolling_map[:2, 1:7, 7:9].sum(), at_least=10)
check_target("Arrows on eyes, nose and cheeks", rolling_map[2:5, 1:7].sum(), at_most=5)

# %% [markdown]
# ## Quiz

# %%
quiz("11")

# %% [markdown]
# ## Summary
#
# | Stage | It throws away | It fails when |
# |---|---|---|
# | subtract each flow's mode | the head's slide | the head rolls or turns |
# | cut into cuboids | the exact position and moment | one segment holds both rise and fall |
# | keep one direction | the distance moved | the initialisation is bad; PCA centres away a steady motion, or has no sign |
# | quantise, with a floor | fine angles, and noise | the movement is as faint as the noise |
#
# A stage can be wrong and cost no accuracy, so test a feature against ground truth as well as by its score. Wei complains that light upsets the flow, and that ten directions are coarse. Wei's remedy needs no flow, and comes next.
#
# **In a library.** `fl.FacialDynamicsMap` is the transformer, and `fl.recipe("fdm")` adds a classifier.
#
# ## Sources and further reading
#
# Xu, Zhang and Wang, *Microexpression identification and categorization using a Facial Dynamics Map* (2017). We follow its abstract, and Wei, Liang, Liu and Liu, *Micro-expression recognition combining FDM and STLBP-IP features* (2021, in Chinese), of which our copy has lost its equations. The seven frames, the grid and the bin width are our choices. The PCA version is from the abstract of Tu and Liu, *PCA-based modification of dynamics map feature extraction in micro-expression recognition* (2019, in Chinese). RAVDESS is by Livingstone and Russo (2018).
#
# **Further reading.** Guo and colleagues, [*Extended local binary patterns for efficient and robust spontaneous facial micro-expression recognition*](https://doi.org/10.1109/ACCESS.2019.2942358) (2019), compare many features in their table VII.
#
# ← [10 · Optical flow](10_optical_flow.ipynb) | [12 · Texture in time](12_texture_in_time.ipynb) →
