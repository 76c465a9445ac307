#pragma once

#include <string_view>

namespace ibshare::insight {

// The classes l0 to l4 (load) and t0 to t7 (tenants) set --c, which is then the colour of whatever has them.
inline constexpr std::string_view page_style = R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2330; --faint: #626c7c; --rule: #e0e4ea;
  --idle: #d3d9e2; --good: #17794a; --warn: #a35c00; --bad: #c5221f }
@media (prefers-color-scheme: dark) { :root { --page: #11151c; --card: #1a202a; --ink: #e3e8ef; --faint: #96a1b3;
  --rule: #2c3542; --idle: #3a4554; --good: #56c88e; --warn: #f0ad4e; --bad: #ff7b72 } }
body { margin: 0; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif }
main { max-width: 1164px; margin: auto; padding: 20px 16px }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 0 0 10px } p { margin: 6px 0 }
section, .tile { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 14px 20px }
section { margin-top: 12px; overflow-x: auto }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 12px; margin-top: 12px }
.tile b { display: block; font-size: 22px } .tile { color: var(--faint); padding: 10px 20px }
.plain { color: var(--ink) } .faint, .legend, th, .note, .idle, .unknown { color: var(--faint) }
.good, .sending, .contended { color: var(--good) } .warning, .victim, .wrong-sl { color: var(--warn) }
.error, .under-guarantee { color: var(--bad) }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: 5px 14px 5px 0; border-top: 1px solid var(--rule) }
th { border: 0; font-size: 12px; font-weight: 600 } .n { text-align: right } .brief { white-space: nowrap; width: 1% }
summary { cursor: pointer; color: var(--faint); padding-top: 6px } .scroll { overflow-x: auto }
.l0 { --c: var(--idle) } .l1 { --c: #8fc1e8 } .l2 { --c: #3f88c5 } .l3 { --c: #f2a93b } .l4 { --c: #d7342a }
.t0 { --c: #5b5fc7 } .t1 { --c: #1b9e77 } .t2 { --c: #c25aa6 } .t3 { --c: #8c6d31 } .t4 { --c: #17a9bd }
.t5 { --c: #7f9c1c } .t6 { --c: #e8829b } .t7 { --c: #56657a }
i { display: inline-block; width: 11px; height: 11px; border-radius: 2px; background: var(--c); margin-right: 6px }
.legend { font-size: 12px } .legend i { margin: 0 4px -1px 10px }
svg { display: block; width: 100% } rect { fill: var(--c) } text { fill: var(--ink); font-size: 11px }
text.faint { fill: var(--faint) } .name { text-anchor: middle; pointer-events: none }
.name.l1, .name.l3 { fill: #1c2330 } .name.l2, .name.l4 { fill: #fff }
.wire { fill: none; stroke: var(--faint) } .link { fill: none; stroke: var(--c) }
.mark circle { fill: var(--ink); stroke: var(--card); stroke-width: 1.5 }
.mark text { fill: var(--card); text-anchor: middle; font-weight: 700 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); gap: 14px 26px }
figure { margin: 0 } figcaption { overflow-wrap: anywhere } figcaption span { float: right }
.area { fill: var(--c); opacity: .16 } .rate { fill: none; stroke: var(--c); stroke-width: 2; stroke-linecap: round }
.axis { stroke: var(--rule) } .floor { stroke: var(--ink); stroke-dasharray: 4 3 } .end { text-anchor: end }
)css";

}  // namespace ibshare::insight
