//! The README's chart: each of Coracle's costs as a share of the reference's.

const ROW: usize = 28;
const TOP: usize = 44;
const LEFT: f64 = 230.0;
const FULL: f64 = 480.0;
const REFERENCE: &str = "#d5dae1";
const CORACLE: &str = "#0b6e8f";

pub struct Bar {
    pub label: String,
    /// The reference's figure, and Coracle's.
    pub shown: [String; 2],
    pub advantage: f64,
}

/// It has a background of its own, so that it reads the same on a dark page.
pub fn draw(bars: &[Bar]) -> String {
    let (height, end) = (TOP + ROW * bars.len() + 10, LEFT + FULL);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {height}" width="780" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Coracle's costs as a share of those of Kubernetes</title>
<rect width="780" height="{height}" rx="6" fill="#fff"/>
<text x="{LEFT}" y="26" font-weight="bold" fill="{CORACLE}">Coracle</text>
<text x="{end}" y="26" font-weight="bold" text-anchor="end" fill="#59636e">Kubernetes</text>
<text x="768" y="26" text-anchor="end" fill="#59636e">less by</text>
"##
    );
    for (index, Bar { label, shown: [reference, coracle], advantage }) in bars.iter().enumerate() {
        let (top, share) = (TOP + ROW * index, FULL / advantage.max(1.0));
        let (line, before, after, inside) = (top + 15, LEFT - 10.0, LEFT + share + 6.0, end - 6.0);
        svg += &format!(
            r#"<text x="{before}" y="{line}" text-anchor="end">{label}</text>
<rect x="{LEFT}" y="{top}" width="{FULL}" height="21" fill="{REFERENCE}"/>
<rect x="{LEFT}" y="{top}" width="{share:.1}" height="21" fill="{CORACLE}"/>
<text x="{after:.1}" y="{line}" font-weight="bold" fill="{CORACLE}">{coracle}</text>
<text x="{inside}" y="{line}" text-anchor="end">{reference}</text>
<text x="768" y="{line}" text-anchor="end" font-weight="bold">{}×</text>
"#,
            advantage.floor()
        );
    }
    svg + "</svg>\n"
}
