package dev.pgquiver.tools.bench;

import static java.util.stream.Collectors.joining;

import dev.pgquiver.tools.bench.Results.Second;
import dev.pgquiver.transport.SetupException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.text.DecimalFormat;
import java.text.DecimalFormatSymbols;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;

/**
 * Writes a run as CSV, as HdrHistogram's percentiles, and as a page of charts that needs no other
 * file.
 */
public final class Report {
  private static final String[] STROKES = {
    "stroke='#3b5bdb'", "stroke='#e8590c' stroke-dasharray='6 4'"
  };

  private record Line(String label, ToDoubleFunction<Second> value) {}

  private Report() {}

  public static void write(String prefix, Plan plan, Results results) {
    String page =
        "<!doctype html><html lang='en'><meta charset='utf-8'><title>pgquiver"
            + " bench</title><style>body{font:15px system-ui;max-width:760px;margin:2rem"
            + " auto}text{font-size:12px}</style><h1>pgquiver bench</h1><p>"
            + escape(plan.toString())
            + "</p><pre>"
            + escape(plan.query())
            + "</pre><p>"
            + escape(results.summary())
            + "</p>"
            + chart(
                "Latency, ms",
                results.seconds,
                new Line("mean", Second::meanMs),
                new Line("p99", Second::p99Ms))
            + chart(
                "Queries a second",
                results.seconds,
                new Line("completed", Second::completed),
                new Line("due", Second::due))
            + chart("Backlog", results.seconds, new Line("due and not sent", Second::backlog))
            + "</html>\n";
    try {
      Files.writeString(Path.of(prefix + ".csv"), results.csv());
      Files.writeString(Path.of(prefix + ".hgrm"), results.percentiles());
      Files.writeString(Path.of(prefix + ".html"), page);
    } catch (IOException failure) {
      throw new SetupException(
          "cannot write " + prefix + ".csv (" + failure + "); choose another --out", failure);
    }
  }

  private static String chart(String title, List<Second> seconds, Line... lines) {
    double highest =
        Math.max(
            1,
            Arrays.stream(lines)
                .flatMapToDouble(line -> seconds.stream().mapToDouble(line.value))
                .max()
                .orElse(1));
    double unit = Math.pow(10, Math.floor(Math.log10(highest)));
    double top = Math.ceil(highest / unit) * unit;
    StringBuilder svg =
        new StringBuilder(
            "<h2>"
                + title
                + "</h2><svg viewBox='0 0 760 250' role='img' aria-label='"
                + title
                + "'>");
    for (int step = 0; step <= 4; step++) {
      svg.append(
          format(
              "<path d='M60 %1$dH740' stroke='#ddd'/><text x='54' y='%2$d'"
                  + " text-anchor='end'>%3$s</text>",
              220 - 50 * step,
              224 - 50 * step,
              new DecimalFormat("#,##0.##", DecimalFormatSymbols.getInstance(Locale.ROOT))
                  .format(top * step / 4)));
      svg.append(
          format(
              "<text x='%d' y='242' text-anchor='middle'>%.1f s</text>",
              60 + 170 * step, seconds.size() * step / 4.0));
    }
    for (int i = 0; i < lines.length; i++) {
      ToDoubleFunction<Second> value = lines[i].value;
      String points =
          seconds.stream()
              .map(
                  second ->
                      format(
                          "%.1f,%.1f",
                          60 + 680.0 * second.second() / seconds.size(),
                          220 - 200 * value.applyAsDouble(second) / top))
              .collect(joining(" "));
      svg.append(
          format(
              "<polyline points='%1$s' fill='none' stroke-width='2' %2$s/><path d='M%3$d 8h24'"
                  + " stroke-width='2' %2$s/><text x='%4$d' y='12'>%5$s</text>",
              points, STROKES[i], 60 + 160 * i, 90 + 160 * i, lines[i].label));
    }
    return svg + "</svg>";
  }

  private static String format(String template, Object... values) {
    return String.format(Locale.ROOT, template, values);
  }

  private static String escape(String text) {
    return text.replace("&", "&amp;").replace("<", "&lt;");
  }
}
