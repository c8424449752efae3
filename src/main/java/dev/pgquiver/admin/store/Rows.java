package dev.pgquiver.admin.store;

import org.springframework.data.domain.PageRequest;
import org.springframework.data.domain.Pageable;
import org.springframework.data.domain.Sort;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.JpaSpecificationExecutor;
import org.springframework.data.repository.NoRepositoryBean;

/** What the repository of every entity offers. */
@NoRepositoryBean
interface Rows<T, I> extends JpaRepository<T, I>, JpaSpecificationExecutor<T> {
  /** A part of a list that may start at any row. */
  static Pageable window(long offset, int limit, Sort order) {
    return new PageRequest(0, limit, order) {
      @Override
      public long getOffset() {
        return offset;
      }
    };
  }
}
