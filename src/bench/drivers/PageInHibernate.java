import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/** Serves a shop's page eight times with Hibernate, and prints the last five times in ms. */
public final class PageInHibernate {
  @Entity(name = "product")
  public static class Product {
    @Id int id;
    int price;
  }

  @Entity(name = "basket")
  public static class Basket {
    @Id int id;
    int items;
  }

  private PageInHibernate() {}

  private static void page(Session session) {
    IntStream.rangeClosed(1, 9).forEach(id -> session.find(Product.class, id));
    List<Basket> baskets =
        IntStream.rangeClosed(1, 5).mapToObj(id -> session.find(Basket.class, id)).toList();
    baskets.subList(0, 4).forEach(basket -> basket.items++);
  }

  private static String timed(SessionFactory factory) {
    long start = System.nanoTime();
    factory.inTransaction(PageInHibernate::page);
    return String.valueOf((System.nanoTime() - start) / 1e6);
  }

  public static void main(String[] args) {
    String url =
        "jdbc:postgresql://%s:%s/%s?sslmode=%s"
            .formatted(
                System.getenv("PGHOST"),
                System.getenv("PGPORT"),
                System.getenv("PGDATABASE"),
                System.getenv("PGSSLMODE"));
    List<String> times;
    try (SessionFactory factory =
        new Configuration()
            .addAnnotatedClasses(Product.class, Basket.class)
            .setProperty("jakarta.persistence.jdbc.url", url)
            .setProperty("jakarta.persistence.jdbc.user", System.getenv("PGUSER"))
            .setProperty("jakarta.persistence.jdbc.password", System.getenv("PGPASSWORD"))
            .buildSessionFactory()) {
      times = IntStream.range(0, 8).mapToObj(each -> timed(factory)).toList();
    }
    System.out.println(times.stream().skip(3).collect(Collectors.joining(" ")));
  }
}
