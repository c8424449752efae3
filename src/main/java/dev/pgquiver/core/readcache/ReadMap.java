package dev.pgquiver.core.readcache;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.pgquiver.core.earlyreply.MessageBatch;
import dev.pgquiver.core.sql.Dialect;
import dev.pgquiver.core.sql.Names;
import dev.pgquiver.core.sql.ReadText;
import dev.pgquiver.core.sql.Sql;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Which tables a query reads, through views, policies, functions and operators, by one version of a
 * catalog. A name stands for all that bear it. Any thread may use it.
 */
public final class ReadMap {
  public static final int MAX_TABLES = 64;
  private static final int MAX_DEFINITIONS = 500;
  private static final int MAX_REMEMBERED = 10_000;

  /** SQL uses these where the text has none, as for IN, LIKE and ORDER BY. */
  private static final Set<String> IMPLIED_OPERATORS =
      Set.of("=", "<>", "<", ">", "<=", ">=", "~", "!~", "~~", "~~*", "!~~", "!~~*");

  /**
   * What a statement comes to.
   *
   * @param onlyReads whether it is a query that runs nothing which could change its session
   * @param tables the names of all that its result depends on; empty if it depends on more, or on
   *     none
   * @param unpublished those among them of which not all changes are reported
   */
  public record Verdict(boolean onlyReads, List<Long> tables, List<Publication.Table> unpublished) {
    public static final Verdict UNKNOWN = new Verdict(false, List.of(), List.of());

    public boolean isCacheable() {
      return !tables.isEmpty() && unpublished.isEmpty();
    }
  }

  public final Publication publication;
  private final Map<Long, List<String>> relations = new HashMap<>();
  private final Map<Long, List<String>> functions = new HashMap<>();
  private final Map<String, List<String>> operators = new HashMap<>();

  /** The code of casts and operators that any query may run without naming it. */
  private final Set<String> implied = new HashSet<>();

  private final Set<Long> actingBuiltIns = new HashSet<>();
  private final Set<Long> varyingBuiltIns = new HashSet<>();

  /** A cast to these runs checks, or looks at catalogs that are not watched. */
  private final Set<Long> doubtfulTypes = new HashSet<>();

  /** A cast to these may turn a text into a time. */
  private final Set<Long> rowTypes = new HashSet<>();

  private final Map<String, ReadText> definitions = new ConcurrentHashMap<>();
  private final com.github.benmanes.caffeine.cache.LoadingCache<Sql, Verdict> verdicts =
      Caffeine.newBuilder()
          .weakKeys()
          .maximumSize(MAX_REMEMBERED)
          .executor(Runnable::run)
          .build(this::judge);
  private String version = "";

  /** Takes the rows of {@link ReadQueries#map}. */
  public ReadMap(String publicationName, List<List<String>> rows) {
    publication = new Publication(publicationName, rows);
    for (List<String> row : rows) {
      long name = Names.hash(row.get(1));
      switch (row.get(0)) {
        case "version" -> version = row.get(2);
        case "relation" ->
            relations.computeIfAbsent(name, key -> new ArrayList<>(1)).add(row.get(2));
        case "function" ->
            functions.computeIfAbsent(name, key -> new ArrayList<>(1)).add(row.get(2));
        case "operator" ->
            operators.computeIfAbsent(row.get(1), key -> new ArrayList<>(1)).add(row.get(2));
        case "cast" -> implied.add(row.get(2));
        case "acting" -> actingBuiltIns.add(name);
        case "varying" -> varyingBuiltIns.add(name);
        case "row" -> rowTypes.add(name);
        case "type" -> doubtfulTypes.add(name);
        default -> {}
      }
    }
    IMPLIED_OPERATORS.forEach(name -> implied.addAll(operators.getOrDefault(name, List.of())));
  }

  /** The value of {@link ReadQueries#version} when it was read. */
  public String version() {
    return version;
  }

  public Verdict verdictOn(Sql sql) {
    return sql.reads() && sql.text().length <= MessageBatch.MAX_LENGTH
        ? verdicts.get(sql)
        : Verdict.UNKNOWN;
  }

  private Verdict judge(Sql sql) {
    ReadText text = new ReadText(sql.text(), sql.dialect());
    return text.isQuery() ? new Walk().from(text) : Verdict.UNKNOWN;
  }

  private final class Walk {
    private final Set<String> seen = new HashSet<>();
    private final Queue<String> due = new ArrayDeque<>();
    private final Set<Publication.Table> tables = new LinkedHashSet<>();
    private boolean varies;
    private boolean acts;

    Verdict from(ReadText statement) {
      visit(statement);
      follow(implied);
      while (!due.isEmpty() && !acts && seen.size() <= MAX_DEFINITIONS) {
        visit(
            definitions.computeIfAbsent(
                due.remove(), text -> new ReadText(text.getBytes(UTF_8), Dialect.STANDARD)));
      }
      if (acts || !due.isEmpty()) {
        return Verdict.UNKNOWN;
      }
      List<Long> names = tables.stream().map(table -> table.name).distinct().toList();
      List<Publication.Table> unpublished =
          tables.stream().filter(table -> !publication.reports(table)).toList();
      return varies
              || names.size() > MAX_TABLES
              || unpublished.stream().anyMatch(Publication.Table::isUnfit)
          ? new Verdict(true, List.of(), List.of())
          : new Verdict(true, names, unpublished);
    }

    private void follow(@Nullable Collection<String> texts) {
      if (texts != null) {
        texts.stream().filter(seen::add).forEach(due::add);
      }
    }

    private void visit(ReadText text) {
      varies |=
          text.varies()
              || !Collections.disjoint(varyingBuiltIns, text.calls)
              || !Collections.disjoint(rowTypes, text.casts);
      acts |=
          text.acts()
              || !Collections.disjoint(actingBuiltIns, text.calls)
              || !Collections.disjoint(doubtfulTypes, text.casts)
              || !Collections.disjoint(doubtfulTypes, text.calls);
      for (long name : text.relations) {
        tables.addAll(publication.named(name));
        follow(relations.get(name));
      }
      text.calls.forEach(name -> follow(functions.get(name)));
      text.fields.forEach(name -> follow(functions.get(name)));
      operators.forEach(
          (name, code) ->
              follow(text.operators.stream().anyMatch(run -> run.contains(name)) ? code : null));
    }
  }
}
