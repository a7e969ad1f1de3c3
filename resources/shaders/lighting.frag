#version 330 core

// Eye-dome lighting: a pixel darkens by how far it lies behind its neighbors. It needs no normals.

uniform sampler2D colors;
uniform sampler2D depths;
uniform vec2 reach;      // how far away the neighbors are, as a share of the pane
uniform float to_slope;  // turns a step in depth over that distance into a slope; 0 switches the lighting off

// The points that the profile shows are marked here, so that stepping it draws no point again.
uniform mat4 to_section;  // from the eye's coordinates to those in which the section spans -1 to 1 in x and y
uniform vec2 to_screen;   // these three as in points.vert
uniform bool perspective;
uniform vec2 depth_range;

in vec2 place;
out vec4 fragment;

float shadow(float depth, vec2 direction) {
    float slope = max(0.0, depth - texture(depths, place + direction * reach).r) * to_slope;
    return slope / (slope + 1.2);
}

bool is_in_section(float depth) {
    float away = perspective ? depth_range.x * pow(depth_range.y / depth_range.x, depth)
                             : mix(depth_range.x, depth_range.y, depth);
    vec2 across = (2.0 * place - 1.0) * vec2(1, -1) / to_screen * (perspective ? away : 1.0);
    return all(lessThanEqual(abs((to_section * vec4(across, away, 1.0)).xy), vec2(1.0)));
}

void main() {
    vec3 color = texture(colors, place).rgb;
    float depth = texture(depths, place).r;
    if (depth < 1.0) {
        if (MARKS_SECTION == 1) color = mix(color, vec3(1.0, 0.37, 0.82), 0.55 * float(is_in_section(depth)));
        // Uneven weights, as if the light came from the upper left.
        float shade = 0.42 * shadow(depth, vec2(0, 1)) + 0.30 * shadow(depth, vec2(-1, 0))
                    + 0.08 * shadow(depth, vec2(1, 0)) + 0.04 * shadow(depth, vec2(0, -1));
        color *= 1.0 - min(shade, 0.58);  // a point seen through a gap must still show its class
    }
    fragment = vec4(color, 1.0);
}
