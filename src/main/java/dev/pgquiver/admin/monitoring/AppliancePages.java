package dev.pgquiver.admin.monitoring;

import dev.pgquiver.admin.store.Store;
import dev.pgquiver.admin.web.Needs;
import dev.pgquiver.admin.web.Redirects;
import dev.pgquiver.core.config.Role;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.servlet.mvc.support.RedirectAttributes;

@Controller
public class AppliancePages {
  private final Appliances appliances;
  private final Store store;

  AppliancePages(Appliances appliances, Store store) {
    this.appliances = appliances;
    this.store = store;
  }

  @GetMapping("/appliances")
  String list(Model model) {
    model.addAttribute("items", appliances.list()).addAttribute("store", store.address());
    return "appliances";
  }

  @PostMapping("/appliances/{name}/remove")
  @Needs(value = Role.ADMIN, action = "appliance.remove")
  String remove(@PathVariable String name, RedirectAttributes flash) {
    appliances.remove(name);
    return Redirects.done(flash, "Appliance " + name + " is no longer expected.", "/appliances");
  }
}
