//! The shop's products, inventory and order pricing.

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ApiError, Build};

pub const COUPON: &str = "WELCOME10";
const COUPON_PERCENT: u64 = 10;
const INITIAL_QUANTITY: u64 = 120;

pub struct Product {
    pub name: &'static str,
    pub price_cents: u64,
    pub promotion_percent: u64,
}

const fn new_product(name: &'static str, price_cents: u64, promotion_percent: u64) -> Product {
    Product { name, price_cents, promotion_percent }
}

/// A product's id is its index plus 1.
pub const PRODUCTS: [Product; 8] = [
    new_product("Aria Wireless Headphones", 7_999, 0),
    new_product("Studio Wireless Headphones", 24_900, 20),
    new_product("Crema Espresso Machine", 129_900, 0),
    new_product("Burr Coffee Grinder", 14_950, 15),
    new_product("Gooseneck Kettle", 5_400, 0),
    new_product("Mechanical Keyboard", 11_900, 0),
    new_product("Wireless Mouse", 3_499, 0),
    new_product("Brass Desk Lamp", 8_800, 0),
];

pub struct Inventory {
    build: Build,
    quantities: [u64; PRODUCTS.len()],
}

#[derive(Deserialize)]
struct Order {
    product_id: usize,
    quantity: u64,
    coupon: Option<String>,
}

impl Inventory {
    pub fn new(build: Build) -> Self {
        Self { build, quantities: [INITIAL_QUANTITY; PRODUCTS.len()] }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.build);
    }

    pub fn search(&self, query: &str) -> Value {
        let query = query.to_lowercase();
        let is_match = |product: &Product| {
            let name = product.name.to_lowercase();
            query.split_whitespace().all(|word| name.contains(word))
        };
        let matching_products = PRODUCTS.iter().zip(1..).filter(|(product, _)| is_match(product));
        let results = matching_products.map(|(product, id)| {
            json!({"id": id, "name": product.name, "price_cents": product.price_cents})
        });
        json!({"results": results.collect::<Value>()})
    }

    /// Returns one page of products. `page_number` starts at 1.
    pub fn list_products(&self, page_number: usize) -> Value {
        const PAGE_SIZE: usize = 3;
        let offset = page_number.saturating_sub(1).saturating_mul(PAGE_SIZE);
        let ids = (1..=PRODUCTS.len()).skip(offset).take(PAGE_SIZE);
        let products: Value = ids.filter_map(|id| self.get_product(&id.to_string()).ok()).collect();
        let next_page = (offset < PRODUCTS.len() - PAGE_SIZE).then(|| page_number.max(1) + 1);
        json!({"products": products, "next_page": next_page})
    }

    pub fn get_product(&self, id: &str) -> Result<Value, ApiError> {
        let index = get_product_index(id.parse().unwrap_or(0))?;
        let product = &PRODUCTS[index];
        let mut response = json!({
            "id": index + 1,
            "name": product.name,
            "price_cents": product.price_cents,
            "promotion_percent": product.promotion_percent,
            "stock": self.quantities[index],
        });
        if self.build == Build::PullRequest {
            response["currency"] = "USD".into();
        }
        Ok(response)
    }

    pub fn create_order(&mut self, body: &[u8]) -> Result<Value, ApiError> {
        let order: Order = serde_json::from_slice(body)
            .map_err(|_| (StatusCode::BAD_REQUEST, "an order needs product_id and quantity"))?;
        let index = get_product_index(order.product_id)?;
        let product = &PRODUCTS[index];
        let discount_percent = match (order.coupon.as_deref(), self.build) {
            (None, _) => product.promotion_percent,
            (Some(COUPON), Build::Main) => product.promotion_percent + COUPON_PERCENT,
            (Some(COUPON), Build::PullRequest) => COUPON_PERCENT,
            (Some(_), _) => return Err((StatusCode::UNPROCESSABLE_ENTITY, "no such coupon")),
        };
        let remaining = self.quantities[index].checked_sub(order.quantity);
        self.quantities[index] = remaining.ok_or((StatusCode::CONFLICT, "out of stock"))?;
        let subtotal_cents = product.price_cents * order.quantity;
        let discount_cents = subtotal_cents * discount_percent / 100;
        Ok(json!({
            "id": uuid::Uuid::new_v4().to_string(),
            "product_id": order.product_id,
            "quantity": order.quantity,
            "discount_cents": discount_cents,
            "total_cents": subtotal_cents - discount_cents,
        }))
    }
}

fn get_product_index(id: usize) -> Result<usize, ApiError> {
    let index = id.checked_sub(1).filter(|index| *index < PRODUCTS.len());
    index.ok_or((StatusCode::NOT_FOUND, "no such product"))
}
