"""In each case a reader sees the word "shown", and does not see "secret"."""

import random

import pytest

from spamnb import limits
from spamnb.mail.html import read_html
from spamnb.mail.links import hosts_of

HIDING = [
    "display:none",
    "DISPLAY : NONE !important;display:block",
    "display:/* a */none",
    "display&#58;none",
    "font-family:'a;b';display:none",
    "visibility:hidden",
    "opacity:.0",
    "font-size:0",
    "font-size:1px",
    "font-size:.01em",
    "font:bold 0/0 a",
    "max-height:0;overflow:hidden;padding:0",
    "overflow:hidden;width:0px",
    "color:transparent",
    "color:rgba(0,0,0,0)",
    "color:white",
    "color:white;-webkit-text-stroke-width:0px",
    "color:#fefefe",
    "color:rgb(0 0 128);background:navy",
    "color:hsl(0,100%,50%);background-color:#f00",
]
HARMLESS = [
    "-webkit-backface-visibility:hidden",
    "mso-ansi-font-size:1pt;mso-hide:all",
    "display:none;display:block",
    "display:block!important;display:none",
    "display:none!unknown",
    "display:none;displ\\61y:block",
    "font-family:';display:none;'",
    "/*;display:none;*/",
    "font-size:0;font-size:14px",
    "font-size:0;font:14px serif",
    "font-size:0.9em",
    "font-size:calc(0px + 1em)",
    "opacity:0.5",
    "max-height:0",
    "height:0;overflow:hidden;padding-bottom:50%",
    "height:0;overflow:hidden;display:inline",
    "color:#eee",
    "color:#fff;background:#fff url(a.png)",
    "color:#fff;background-color:var(--dark)",
    "color:#fff;text-shadow:0 0 2px #000",
    "color:transparent;background:linear-gradient(red,blue);background-clip:text",
    "color:rgb(nan,inf,1e999)",
]
PAGES = [
    # Inheritance
    '<div style="visibility:hidden">secret <b style="visibility:visible">shown</b></div>',
    '<div style="display:none"><b style="display:block">secret</b></div>shown',
    '<div style="font-size:0"><i style="font-size:2em">secret</i><font size=2>shown</font></div>',
    '<div style="font-size:1px">secret <i style="font-size:1500%">shown</i></div>',
    "<body bgcolor=000000 text=white>shown <font color=black>secret</font>",
    "<font color=white>secret <a href=#>shown</a></font>",
    "<table bgcolor=white><td background=a.png><font color=white>shown</table>",
    "<div hidden id=a>secret</div><div hidden style='display:block'>shown</div>",
    "<template><td>secret</template>shown",
    '<div title="display:none" data-style="display:none">shown</div>',
    '<body style="display:none">shown',
    "<scripts hidde\u016e><blockquotes hidden></blockquotes>shown",
    "<font color=white>shown</font><body bgcolor=black>",
    # Style sheets
    "<style><!-- .h, #i {display:none} --></style><p class='a h'>secret<p id=i>secret<p>shown",
    "<p class=h>secret</p>shown<style>.h{display:none}</style>",
    "<style>I{font-size:0} p.h{display:none}</style><i>secret</i><b class=h>shown</b>",
    "<style>#a{display:block} .h{display:none}</style><p id=a class=h>shown",
    "<style>.h{display:none} .s{display:block}</style><p class='s h'>shown",
    "<style>.h{display:none}</style><p class=h style='display:block'>shown",
    "<style>.h{display:none!important}</style><p class=h style='display:block'>secret<p>shown",
    "<style>@media print{p{display:none}} .h{display:none}</style><p>shown<p class=h>secret",
    "<style media=print>p{display:none}</style><p>shown",
    "<style>.a .h{display:none} .h:hover{display:none}</style><p class=h>shown",
    "<style>@media screen{.m{display:block!important}}</style><p class=m style=display:none>shown",
    "<style>.h{display:none} div > p{display:block!important}</style><div><p class=h>shown",
    "<style>div p{background:#000}</style><div><p style=color:#fff>shown",
    "<style>@import 'a;b'; /* p{display:none} */ b{display:none}</style><p>shown<b>secret",
    # Backgrounds of elements that need no tag
    "<style>body{background:#000} p{color:#fff}</style><p>shown",
    "<font color=white>shown</font><style>body{background:url(a.png)}</style>",
    "<html><style>html{background:#000}</style><body><font color=white>shown",
    "<style>body{background:#fff}</style><font color=white>secret</font>shown",
    "<style>body{background:#eee}</style><body><font color=#eee>secret</font>shown",
    "<style>tbody{background:#000}</style><table><tr><td><font color=white>shown",
    "<style>tr{background:#000}</style><table><td><font color=white>shown",
    "<style>tr{background:#000}</style><table><tr><td><font color=black>secret</table>shown",
    "<table><col style=background:#000><tr><td><font color=white>shown",
    "<table><colgroup bgcolor=black><tr><td><font color=white>shown",
    # Implied and misplaced end tags
    '<p style="display:none">secret<p>shown',
    "<p hidden><b>secret<div>shown",
    "<h1 hidden>secret</h2>shown",
    "<ul><li hidden>secret<ul><li>secret</ul><li>shown</ul>",
    "<dl><dt hidden>secret<dd>shown",
    "<table><tr hidden><td>secret<tr><td hidden><div>secret<td>shown",
    "<table hidden>shown<tr><td>secret</table>",
    "<div hidden><table><td></div>secret</table></div>shown",
    "<td hidden>shown",
    "<a hidden>secret<a>shown",
    "<b hidden><p>secret</b>shown",
    "<body bgcolor=black><p><font color=white><p>shown",
    "<img hidden><br hidden>shown",
    "<div hidden/>secret</div>shown",
    # Comments and other content that is not markup
    "<!--[if mso]><p>shown</p><![endif]-->",
    "<!--[if (gte mso 9)|(IE)]><p>shown<p hidden>secret<![endif]-->",
    "<!--[if !mso]><!-- -->shown<!--<![endif]-->",
    "<!--[if !mso]><!-->shown<!--<![endif]-->",
    "<!--[if !mso]>secret<![endif]--><!--[if IE 6]>secret<![endif]-->shown",
    "<!--[if mso]><div hidden>secret<![endif]-->shown<!--[if mso]></div><![endif]-->",
    "<!--[if mso]><xml><o:PixelsPerInch>secret</o:PixelsPerInch></xml><![endif]-->shown",
    "<!--[if mso]><style>p{display:none}</style><![endif]--><p>shown",
    "<table><!--[if mso]><table>shown<![endif]-->",
    "<!-->shown<!-- > secret --!>",
    "<title>secret</title><script>'</p>secret'</SCRIPT >shown",
    "<title>shown",
    "<noframes><p>shown</noframes>",
    '<a title="never closed>shown',
]


@pytest.mark.parametrize("style", HIDING)
def test_styles_that_hide(style):
    page = read_html(f'<div style="{style}"><span>secret</span></div>shown')
    assert (page.visible, page.hidden) == ("shown", "secret")


@pytest.mark.parametrize("style", HARMLESS)
def test_styles_that_do_not(style):
    page = read_html(f'<div style="{style}"><span>shown</span></div>')
    assert (page.visible, page.hidden) == ("shown", "")


@pytest.mark.parametrize("source", PAGES)
def test_pages(source):
    assert read_html(source).visible == "shown"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (" a \r\n\t b&nbsp; \xa0c\u3000d <p> e  f </p> ", "a b c d e f"),
        ("ch<div hidden>x</div>e<i style=font-size:0> x </i>ap", "cheap"),
        ("cheap<font color=white>x</font>pills", "cheap pills"),
        ("a<b style=display:block>b</b>c<div style=display:inline>d</div></p>e", "a b cd e"),
        ("1 < 2 &amp 3 &eacute;&#x41;&#66 &#150; AT&T &#; &#x &", "1 < 2 & 3 éAB – AT&T &#; &#x &"),
        (f"&#{'0' * 5000}65;&#{'9' * 5000};&#xd800;", "A\ufffd\ufffd"),
        ("<textarea><!--</textarea>a", "<!-- a"),
        ("<svg><title/><text>a</text><text>b<tspan>c</tspan><tspan x=0>d</tspan>", "a bc d"),
        ("<svg><g style='font-size:1px;color:#fff'><text><![CDATA[a<b]]></text>", "a<b"),
    ],
)
def test_words(source, text):
    assert read_html(source).visible == text


def test_urls_are_whole_and_links_come_first():
    urls = read_html(
        """<html xmlns="http://www.w3.org/1999/xhtml"><img src=//image.example/a.png>
        <a href=" &#104;ttps://li\nnk.example/?a=1&amp;b=2&copy=3">http://text.example/a</a>
        <a href="#top"></a><img src="data:image/png;base64,AA//"><FORM ACTION='HTTP://form.example'>
        <meta http-equiv=refresh content="0; URL=https://next.example/?a=b">"""
    ).urls
    assert urls[:3] == [
        "https://link.example/?a=1&b=2&copy=3",
        "HTTP://form.example",
        "https://next.example/?a=b",
    ]
    assert urls[3].endswith("//text.example/a")
    assert urls[4:] == ["//image.example/a.png"]


@pytest.mark.parametrize("link", ["&#1;http://a.example", "\\\\a.example", "/\\a.example"])
def test_a_link_that_only_a_browser_would_follow(link):
    assert hosts_of(read_html(f'<a href="{link}">').urls) == ["a.example"]


def test_images_and_hidden_links_do_not_crowd_out_links():
    padding = "".join(
        f"<img src=//{n}.example><a hidden href=//{n}.example></a>" for n in range(999)
    )
    urls = read_html(padding + "<a href=//real.example>").urls
    assert (urls[0], len(urls)) == ("//real.example", 1 + limits.HTML_URLS)


def test_nesting_past_the_limit_hides_nothing():
    deep = "<div style=background:black>" + "<div>" * limits.HTML_DEPTH
    assert read_html(deep + "<font color=white>shown").visible == "shown"


def test_any_mixture_of_tags_is_read():
    rng = random.Random(0)
    pieces = ["<" + piece for page in PAGES for piece in page.split("<")]
    for _ in range(300):
        page = read_html("".join(rng.choices(pieces, k=30)))
        assert page.visible == " ".join(page.visible.split())
