#version 330 core

layout(location = 0) in vec3 position;
layout(location = 1) in uint label;      // a slot and two flags, as in labeling/slots.py
layout(location = 2) in uint predicted;  // a slot
layout(location = 3) in vec4 tint;

uniform mat4 to_eye;
uniform vec2 to_screen;    // the focal length over half the width and half the height
uniform vec2 half_size;    // of the picture, in pixels
uniform bool perspective;
uniform vec2 depth_range;
uniform vec3 diameter;     // in pixels: at depth 1, the least, the most
struct Volume { mat3 axes; vec3 low; vec3 high; };  // as in selection/volumes.py
uniform Volume volumes[2];  // the first VOLUMES of them count
uniform int coloring;
uniform bool has_tint;
uniform bool tint_shades;  // the tint gives only lightness
uniform float label_opacity;
uniform bool shows_prediction;
uniform bool shows_paint;  // what the user painted stays visible over the tint or the prediction
uniform vec3 plain_color;
uniform vec3 dim_color;
uniform sampler2D palette;  // by slot; alpha is 0 for a hidden class and 0.5 for "unlabeled"

flat out vec4 look;  // the color, and how much darker the rim is

const int PLAIN = 0, PARTS = 1, TINT = 2, DIFFERENCES = 3;
const uint SLOT = 0x3fffu, HIGHLIGHTED = 0x4000u, PAINTED = 0x8000u;

vec4 look_up(uint slot) {
    return texelFetch(palette, ivec2(slot & 127u, (slot & SLOT) >> 7), 0);
}

bool is_outside(Volume volume) {
    vec3 along = volume.axes * position;
    return any(lessThan(along, volume.low)) || any(greaterThan(along, volume.high));
}

void main() {
    bool hidden = (VOLUMES > 0 && is_outside(volumes[0])) || (VOLUMES > 1 && is_outside(volumes[1]));
    float emphasis = 1.0;
    vec3 color = has_tint ? tint.rgb : plain_color;
    if (coloring != PLAIN) {
        uint guessed = HAS_PREDICTION == 1 ? predicted : label & SLOT;
        vec4 own = look_up(label), guess = look_up(guessed);
        vec4 part = shows_prediction ? guess : own;
        bool labeled = part.a > 0.75;
        hidden = hidden || part.a < 0.25;
        if (tint_shades) color = part.rgb * (0.3 + 0.9 * dot(color, vec3(0.3, 0.6, 0.1)));
        vec3 beneath = color;
        if (coloring == PARTS && (labeled || !has_tint)) color = part.rgb;
        if (shows_paint && (label & PAINTED) != 0u && own.a > 0.75) color = own.rgb;
        color = mix(beneath, color, label_opacity);
        if (coloring == DIFFERENCES) {
            bool wrong = labeled && (label & SLOT) != guessed;
            color = wrong ? guess.rgb : dim_color;
            emphasis = wrong ? 1.0 : 0.6;
        }
        if ((label & HIGHLIGHTED) != 0u) color = mix(color, vec3(1.0, 1.0, 0.55), 0.8);
    }

    vec3 eye = (to_eye * vec4(position, 1.0)).xyz;
    float divisor = perspective ? eye.z : 1.0;
    if (hidden || (perspective && eye.z < depth_range.x)) {
        gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
        return;
    }
    // Depth in the form that eye-dome lighting compares: a step in it is a slope, wherever it is.
    float depth = perspective ? log(eye.z / depth_range.x) / log(depth_range.y / depth_range.x)
                              : (eye.z - depth_range.x) / (depth_range.y - depth_range.x);
    // All points of one pixel get one center, so the nearest covers the others, as sieve.py takes for granted.
    // Off the pixels' corner, a growing disc takes in one or two pixels at a time, and not eight.
    vec2 center = floor((eye.xy * to_screen / divisor + 1.0) * half_size + 0.5) - 0.2;
    gl_Position = vec4((center / half_size - 1.0) * vec2(1, -1), 2.0 * depth - 1.0, 1.0);
    float size = max(min(diameter.x / divisor, diameter.z) * emphasis, diameter.y);
    float roundness = clamp(size - 2.0, 0.0, 1.0);
    gl_PointSize = size + 0.5 * roundness;  // closes the gaps that moving the centers opens
    look = vec4(color, 0.16 * roundness);
}
