import java.sql.*;
import java.util.*;

/**
 * Times three kinds of request in pgjdbc, as a pool and Spring's transactions use it. Prints the
 * median of each in ms, as JSON.
 */
class WithJdbc {
  interface Request {
    void run() throws SQLException;
  }

  static final String READ = "SELECT n FROM item WHERE id = ?",
      WRITE = "UPDATE item SET n = n + 1 WHERE id = ?";

  static Connection connect() throws SQLException {
    Map<String, String> env = System.getenv();
    return DriverManager.getConnection(
        "jdbc:postgresql://%s:%s/%s?sslmode=%s"
            .formatted(
                env.get("PGHOST"), env.get("PGPORT"), env.get("PGDATABASE"), env.get("PGSSLMODE")),
        env.get("PGUSER"),
        env.get("PGPASSWORD"));
  }

  static void run(Connection connection, String sql) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      statement.setInt(1, 1);
      statement.execute();
    }
  }

  static void transaction(Connection connection, String sql) throws SQLException {
    connection.isValid(5);
    connection.setAutoCommit(false);
    run(connection, sql);
    connection.commit();
    connection.setAutoCommit(true);
  }

  public static void main(String[] args) throws SQLException {
    Connection kept = connect();
    List<Double> medians = new ArrayList<>();
    for (Request request :
        List.<Request>of(
            () -> {
              try (Connection once = connect()) {
                run(once, READ);
              }
            },
            () -> transaction(kept, READ),
            () -> transaction(kept, WRITE))) {
      double[] times = new double[8];
      for (int i = 0; i < 8; i++) {
        long start = System.nanoTime();
        request.run();
        times[i] = (System.nanoTime() - start) / 1e6;
      }
      Arrays.sort(times, 3, 8);
      medians.add(times[5]);
    }
    System.out.println(medians);
  }
}
